# The coordinator's server fails, and later a scanner, whose share of the crowd is estimated from then on.
bennu: 1
process: scanners.yaml
params: {nodes: 12, kill_at: 6s, lose_at: 12s, back_at: 30s}
nodes:
  scanner: {count: "${nodes}", tags: [scanner]}
  server: {tags: [server]}
  standby: {tags: [server]}
  spare: {tags: [server]}
  office: {}
faults:
  - {at: "${kill_at}", kill: server}
  - {at: "${lose_at}", kill: scanner1}
  - {at: "${back_at}", restart: scanner1}   # so that the process can end
