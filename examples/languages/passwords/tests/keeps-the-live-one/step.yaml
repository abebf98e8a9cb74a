allow: {secrets: true}
