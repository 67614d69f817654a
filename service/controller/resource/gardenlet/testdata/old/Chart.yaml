apiVersion: v2
name: gardenlet
version: 0.1.0
