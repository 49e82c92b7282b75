#   bennu simulate finance.scenario.yaml
#   bennu simulate finance.scenario.yaml --set data=prices
bennu: 1
process: finance.yaml
params:
  data: null
  file: fed_fx_daily.csv
  nodes: 42      # Without data.
  kill_at: null  # When the coordinator's host fails.
nodes:
  gateway: {tags: [server]}
  spare: {tags: [server]}
  desk: {tags: [server]}
  asset: {columns: "${data}/${file}", count: "${nodes}", tags: [asset], column: price}
faults:
  - {at: "${kill_at}", kill: gateway}
