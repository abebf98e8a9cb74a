config: {cals: []}
