#   bennu simulate threshold.scenario.yaml
#   bennu simulate threshold.scenario.yaml --set data=intel-lab --set topology=tree --set out=crossings.csv
#   bennu simulate threshold.scenario.yaml --set nodes=10000 --set rows=48 --set topology=hierarchy
bennu: 1
process: threshold.yaml
params:
  data: null
  nodes: 52      # Without data.
  kill_at: null  # When the coordinator's host fails.
nodes:
  gateway: {tags: [server]}
  spare: {tags: [server]}
  desk: {tags: [server]}
  mote:
    files: "${data}/[0-9]*.txt"
    lookup: "${data}/mote_locs*.txt"  # If there is one.
    count: "${nodes}"
    tags: [mote]
    # Those that the table does not place stand on a square grid, 6 m apart.
    x_location: "6 * (index % ceil(sqrt(${nodes})))"
    y_location: "6 * floor(index / ceil(sqrt(${nodes})))"
faults:
  - {at: "${kill_at}", kill: gateway}
