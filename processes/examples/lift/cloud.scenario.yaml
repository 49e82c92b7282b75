#   bennu simulate cloud.scenario.yaml
#   bennu simulate cloud.scenario.yaml --set data=servers
bennu: 1
process: cloud.yaml
params:
  data: null
  folder: realAWSCloudwatch
  nodes: 30      # Without data.
  kill_at: null  # When the coordinator's host fails.
nodes:
  gateway: {tags: [server]}
  spare: {tags: [server]}
  desk: {tags: [server]}
  machine: {files: "${data}/${folder}/*_cpu_*.csv", count: "${nodes}", tags: [machine]}
faults:
  - {at: "${kill_at}", kill: gateway}
