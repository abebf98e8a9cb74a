plugin: guard
hook: review
config: {maxDeletions: 50%}
