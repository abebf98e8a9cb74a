plugin: health
hook: readiness
config:
  rules:
    - kinds: [Backup.example.com]
      ready: self.status.copies >= 2
      failed: self.status.copies < 0
