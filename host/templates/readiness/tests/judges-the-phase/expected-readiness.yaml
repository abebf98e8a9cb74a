- object: Backup/new
  state: no-status
- object: Backup/running
  state: waiting
  reason: the backup has not completed
- object: Backup/done
  state: ready
- object: Backup/broken
  state: failed
  reason: the backup has failed
