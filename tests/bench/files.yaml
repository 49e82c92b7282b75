bennu: 1
name: files
params: {in: readings.csv, out: totals.csv}
operators:
  readings: {type: file.read, with: {path: "${in}"}}
  totals:
    type: window
    from: readings
    with:
      size: 36500d
      compute: {n: "count(room)", sensors: "sum(sensor)", warmest: "max(temperature)", wettest: "max(humidity)"}
  report: {type: file.write, from: totals, with: {path: "${out}"}}
