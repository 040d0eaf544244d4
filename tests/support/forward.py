"""Usage: forward.py PORT URL. Passes loopback connections on, so that a test's own server can
answer on a port that a launched process holds."""

import asyncio
import contextlib
import sys
from urllib.parse import urlsplit


async def pump(reader, writer):
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


async def forward(reader, writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(sys.argv[2]).port)
    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


async def main():
    server = await asyncio.start_server(forward, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
