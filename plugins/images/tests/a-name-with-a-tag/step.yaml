plugin: images
config:
  images: [{name: "nginx:1", newTag: "2"}]
