plugin: guard
hook: review
config: {maxDeletions: 1}
