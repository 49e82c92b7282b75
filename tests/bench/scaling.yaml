# Every node counts its own rows.
bennu: 1
name: scaling
params: {rows: 1000000, out: totals.csv}
operators:
  numbers: {type: generate, each: worker, with: {count: "${rows}", step: 1us}}
  own: {type: window, from: numbers, each: worker, with: {size: 1s, compute: {n: "count(*)", total: "sum(i % 1000)"}}}
  all: {type: window, from: own, pin: node-0, with: {size: 1d, compute: {n: "sum(n)", total: "sum(total)"}}}
  report: {type: file.write, from: all, pin: node-0, with: {path: "${out}"}}
