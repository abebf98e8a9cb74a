plugin: annotations
config: {annotations: {owner: blue}, notice: Ask the platform team.}
