plugin: health
config:
  rules: [{kinds: [Backup.example.com], ready: self.status.copies >=}]
