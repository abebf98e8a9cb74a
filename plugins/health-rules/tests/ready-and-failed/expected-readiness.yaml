- object: Backup/nightly
  state: waiting
  reason: rules[0].ready `self.status.copies >= 2` needs the key `status`, which is missing
- object: Backup/nightly
  state: waiting
  reason: rules[0].ready `self.status.copies >= 2` is false
- object: Backup/nightly
  state: ready
- object: Backup/nightly
  state: failed
  reason: rules[0].failed `self.status.copies < 0` is true
- object: Widget/w
  state: not-asked
