# The coordinator's server fails in the middle of the run, and no sketch is lost.
bennu: 1
process: visits.yaml
params: {nodes: 200, kill_at: 10s}
nodes:
  phone: {count: "${nodes}", tags: [phone]}
  server: {tags: [server]}
  standby: {tags: [server]}
  spare: {tags: [server]}
  office: {}
faults:
  - {at: "${kill_at}", kill: server}
