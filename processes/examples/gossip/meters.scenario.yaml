#   bennu simulate meters.scenario.yaml
#   bennu simulate meters.scenario.yaml --set data=swiss_15min_w44.csv --set nodes=120 --set out=estimates.csv
#   bennu simulate meters.scenario.yaml --set lossy_at=0s
#   bennu sweep meters.scenario.yaml --out sweep
bennu: 1
process: meters.yaml
params:
  nodes: 120
  interval: 30m
  warm_up: 215m    # 100 epochs.
  reports: 1
  lossy_at: null   # From then on, a tenth of all messages is lost.
nodes:
  home: {count: "${nodes}", tags: [home]}
faults:
  - {at: "${lossy_at}", lossy: home, loss: 0.1}
