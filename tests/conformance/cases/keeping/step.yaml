live: true
config:
  calls:
    - [keep, /metadata/labels/always]
    - [keep-placeholders, /metadata/labels]
    - [keep-managed-by, /metadata/labels, operator]
