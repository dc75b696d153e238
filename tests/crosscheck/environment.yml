# The libraries whose models exported.py and exported_pretrained.py compare graft with, and `./run bench` too.
# PyTorch is the newest for which conda-forge has torchvision.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch=2.13.0=cpu*
  - python=3.12
  - torchvision=0.28
  - timm=1.0.27
  - transformers=5.17
  - diffusers=0.35
  - pytest=9.1
  - scikit-image=0.26
  - scikit-learn=1.9
  - scipy=1.18
  - gxx=14.4 # For torch.compile. That of another environment would link that one's LibTorch.
