plugin: images
config:
  images: [{name: shop/api, newName: shop/core, digest: "sha256:11"}]
