# The controller's server fails in the middle of the run, and no correction is lost.
bennu: 1
process: profiles.yaml
params: {nodes: 200, error: 40, kill_at: 10s}
nodes:
  vehicle: {count: "${nodes}", tags: [vehicle]}
  server: {tags: [server]}
  standby: {tags: [server]}
  spare: {tags: [server]}
  office: {}
faults:
  - {at: "${kill_at}", kill: server}
