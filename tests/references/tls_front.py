"""Usage: tls_front.py FOLDER PORT

Puts TLS in front of a loopback port. It makes FOLDER/cert.pem, and then writes its own port to
standard error.
"""

import asyncio
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


async def relay(reader, writer):
    back_reader, back_writer = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await asyncio.gather(copy(reader, back_writer), copy(back_reader, writer))


async def main():
    certificate, key = (str(Path(sys.argv[1], name)) for name in ["cert.pem", "key.pem"])
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], file=sys.stderr, flush=True)
    await server.serve_forever()


asyncio.run(main())
