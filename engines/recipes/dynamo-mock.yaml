# An entry of any Dynamo framework with `weights: mock` is launched by this.

checked-against: Dynamo 1.4.2
include: [parts/dynamo-entry, parts/mocker]
