#   bennu simulate outliers.scenario.yaml
#   bennu simulate outliers.scenario.yaml --set data=labelled-wsn
bennu: 1
process: outliers.yaml
params:
  data: null
  places: outliers.places.csv  # Made up, so that the indoor motes are neighbours, and the outdoor ones.
  nodes: 36                    # Without data.
  kill_at: null                # When the coordinator's host fails.
nodes:
  gateway: {tags: [server]}
  spare: {tags: [server]}
  desk: {tags: [server]}
  mote:
    files: "${data}/*.txt"
    lookup: "${places}"
    count: "${nodes}"
    tags: [mote]
    # Those that the table does not place stand on a square grid, 6 m apart.
    x: "6 * (index % ceil(sqrt(${nodes})))"
    y: "6 * floor(index / ceil(sqrt(${nodes})))"
faults:
  - {at: "${kill_at}", kill: gateway}
