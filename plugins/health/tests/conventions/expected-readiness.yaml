- object: Widget/w
  state: no-opinion
- object: Widget/w
  state: ready
- object: Widget/w
  state: waiting
  reason: "Ready is False: the disk is attaching"
- object: Widget/w
  state: failed
  reason: "Stalled is True: the quota is used up"
- object: ConfigMap/built-in-kind
  state: not-asked
