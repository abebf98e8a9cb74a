plugin: images
config:
  images: [{name: "reg.example.test:5000/shop/api", newTag: "2"}]
