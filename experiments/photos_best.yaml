# The most accurate recipe, on average, for a few hundred photos: the default with more pixels and more views.
# Run it with: experiment=photos_best data.path=FOLDER
defaults:
  - override /model: pretrained
  - override /data: folder

model:
  size: 280
  backbones:
    - {name: mobilenet_v3, scale: 0.8, zooms: [1.0, 1.5, 2.2]}
    - {name: dinov2_small, scale: 0.6, zooms: [1.0, 1.5]}
    - {name: colours, scale: 0.2}
