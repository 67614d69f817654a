apiVersion: v2
name: runtime
version: 0.1.0
