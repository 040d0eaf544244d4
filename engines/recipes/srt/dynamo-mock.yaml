# With `weights: mock`, a recipe keeps its layout, services and front ends, and gets mock workers.

checked-against: Dynamo 1.4.2
include: [parts/srt-dynamo, parts/mocker]
