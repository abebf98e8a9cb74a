plugin: patch
config: {merge: {spec: {$ref: data, template: {$pacth: delete}}}}
