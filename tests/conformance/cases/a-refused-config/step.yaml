config: {refuse: pick another}
