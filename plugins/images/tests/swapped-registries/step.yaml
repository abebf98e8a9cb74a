plugin: images
config: {mirrors: {a.test: b.test, b.test: a.test}}
