deployment: gardenlet
# Whole objects to render beside the Deployment.
objects: []
