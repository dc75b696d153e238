# Full size: the SaShiMi vocoder of albertfgu/diffwave-sashimi on LJSpeech. 24,106,611 parameters.
# For weights from that trainer, add model.sashimi.truncate_mel=true.
extends: ljspeech-wavenet.yaml
model: {backbone: sashimi}
