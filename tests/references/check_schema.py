"""Usage: check_schema.py SCHEMA FILE...

Prints a JSON list that says of each YAML file whether the jsonschema package accepts it.
"""

import json
import sys
from pathlib import Path

import jsonschema
import yaml

schema = json.loads(Path(sys.argv[1]).read_bytes())
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
documents = [yaml.safe_load(Path(name).read_bytes()) for name in sys.argv[2:]]
print(json.dumps([validator.is_valid(document) for document in documents]))
