hook: review
