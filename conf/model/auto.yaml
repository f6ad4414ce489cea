# LeNet-5, unless the data is photos: then the pretrained recipe that suits their number.
defaults: [lenet5]
