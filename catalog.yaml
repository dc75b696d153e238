# What `graft fetch` and `dataset:` know. docs/data.md explains the keys.
fashion-mnist:
  about: 70,000 grey 28 x 28 pictures of clothes in 10 classes, by Zalando Research (MIT licence).
  files:
    train-images-idx3-ubyte.gz: c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
    train-labels-idx1-ubyte.gz: bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
    t10k-images-idx3-ubyte.gz: 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
    t10k-labels-idx1-ubyte.gz: 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
  classes: [T-shirt/top, Trouser, Pullover, Dress, Coat, Sandal, Shirt, Sneaker, Bag, Ankle boot]
  debian_package: dataset-fashion-mnist
  debian_folder: /usr/share/datasets/fashion-mnist
  urls: [http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/]
  otherwise: configs/dcgan/smoke.yaml needs no data at all.

# Weights for the perceptual losses. docs/perceptual.md says how far these entries have been checked.
lpips:
  about: For the loss lpips, 553 MB. torchvision's ImageNet VGG-16, and the linear weights of Zhang et al. (BSD 2-clause licence).
  files:
    vgg16-397923af.pth: 397923af8e79cdbb6a7127f12361acd7a2f83e06b05044ddf496e83de57a5bf0
    vgg.pth: a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868
  urls:
    - https://download.pytorch.org/models/vgg16-397923af.pth
    - https://raw.githubusercontent.com/richzhang/PerceptualSimilarity/master/lpips/weights/v0.1/vgg.pth
  otherwise: The Python package lpips has vgg.pth in weights/v0.1. To train without the loss, set its term's weight to 0.
resnet50:
  about: For the loss perceptual. torchvision's ImageNet ResNet-50, IMAGENET1K_V1.
  files:
    resnet50-0676ba61.pth: 0676ba61b6795bbe1773cffd859882e5e297624d384b6993f7c9e683e722fb8a
  urls: [https://download.pytorch.org/models/]
  otherwise: The term's `weights` can name any ImageNet ResNet-50 from torchvision or timm.
convnext-small:
  about: For the loss perceptual. torchvision's ImageNet ConvNeXt-Small, IMAGENET1K_V1.
  files:
    convnext_small-0c510722.pth: 0c510722adfd92966a2bd72b92f785ca05966bbac03cafe2f7a90b1f54bfab9a
  urls: [https://download.pytorch.org/models/]
  otherwise: The term's `weights` can name any ImageNet ConvNeXt-Small from torchvision or timm.
