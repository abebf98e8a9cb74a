hook: review
operation: rollback
