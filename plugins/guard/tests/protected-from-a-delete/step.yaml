plugin: guard
hook: review
operation: delete
config:
  protect: [{labels: tier=data}]
