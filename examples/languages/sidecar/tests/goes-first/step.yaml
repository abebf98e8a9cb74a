config:
  container: {name: proxy, image: "proxy:1"}
