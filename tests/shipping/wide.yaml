# What could differ between processors: numbers beyond 32 bits, times beyond 2038, bytes above 127, hashes and rounding.
bennu: 1
name: wide
params: {out: wide.csv, count: null, rate: 500}
reliability: {failure_timeout: 5s, checkpoint_every: 300ms}
operators:
  numbers:
    type: generate
    pin: gateway
    with: {count: "${count}", rate: "${rate}", step: 1d}
  values:
    type: map
    from: numbers
    needs: [worker]
    prefer: a
    with:
      set:
        key: "upper(case i % 3 when 0 then 'é' when 1 then 'z' else '語' end) || (i % 5)"
        big: "i * 4294967296 + i % 4"
        x: "sqrt(i) * 1.1 + i / 7"
        far: "timestamp '2100-01-01 00:00' + i * 86400"
        cut: "left('abcdef', big) || right('abcdef', big) || substr('abcdef', big + 1, 2) || substr('abcdef', 2, big)"
        part: "coalesce(split_part('a,b,c', ',', big + 1), '')"
  months:
    type: window
    from: values
    needs: [worker]
    prefer: a
    with:
      size: 100d
      by: [key]
      compute:
        total: sum(big)
        spread: stddev(x)
        middle: median(x)
        kinds: count(distinct big)
        last: max(far)
        cuts: min(cut) || max(cut) || max(part)
        second: element(top_k(x, 3), 2)
        beyond: element(top_k(x, 3), 4294967297)
  out:
    type: file.write
    from: months
    pin: gateway
    with: {path: "${out}"}
