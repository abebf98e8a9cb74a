config:
  value: payments
