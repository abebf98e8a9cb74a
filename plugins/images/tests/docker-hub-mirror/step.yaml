plugin: images
config: {mirrors: {docker.io: m.test}}
