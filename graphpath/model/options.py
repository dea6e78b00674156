"""The settings of the two GraphPath models."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphpath.plugin import Options


class PaperOptions(Options):
    heads: PositiveInt = 3
    """Attention heads."""
    width: PositiveInt = 20
    """Units in each head."""
    dropout: float = Field(0.4, ge=0, lt=1)
    """Dropout rate of attention weights and of hidden units."""
    learning_rate: PositiveFloat = 0.05
    """Step size of SGD with momentum 0.9."""
    weight_decay: NonNegativeFloat = 0.05
    """L2 penalty on every parameter."""
    batch_size: PositiveInt = 162
    """Patients in a batch."""
    max_epochs: PositiveInt = 1000
    """The most epochs to train."""
    min_epochs: NonNegativeInt = 100
    """Epochs before early stopping may begin."""
    patience: PositiveInt = 25
    """Epochs without a better validation loss before stopping."""
    one_way: bool = False
    """Keep each edge in one direction, as the authors' code does, from later to earlier pathway."""


class DefaultOptions(Options):
    attention: bool = True
    """Try a graph attention network beside the additive part."""
    heads: PositiveInt = 2
    """Attention heads."""
    width: PositiveInt = 4
    """Units in each head."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout rate of attention weights and of hidden units."""
    residual: NonNegativeFloat = 0.0
    """The weight of a pathway's own signal, beside the attended mixture's 1. The paper has 0."""
    learning_rate: PositiveFloat = 0.03
    """Adam's first step size, which falls to 0 along a cosine."""
    batch_size: PositiveInt = 1000
    """Patients in a batch."""
    epochs: PositiveInt = 30
    """Epochs of attention training."""
    penalty: PositiveFloat = 1.0
    """Multiplies the penalties on the genes' weights."""
    sparse: bool = True
    """Blend three fits of screened genes with the fit of all genes."""
    levels: bool = True
    """Split calls into gains, losses and deep events."""
    squash: bool = True
    """Pass standardised continuous values through tanh, and even out the samples' spreads."""
    dilute: bool = True
    """Count a call for less in a sample that has many."""
    burden: bool = True
    """Give each layer's count of alterations a node."""
    loads: bool = True
    """Offer the screened fits the sum over each pathway's genes."""
