plugin: namespace
config: {labels: {tier: shared}, labelsFor: {shop: {tier: own}}}
