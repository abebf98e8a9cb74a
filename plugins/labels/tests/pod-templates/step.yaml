plugin: labels
config: {labels: {team: blue}, podTemplates: true}
version: 1.2+b5
