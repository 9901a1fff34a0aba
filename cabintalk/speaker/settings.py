"""Settings of speaker models. The defaults are the sizes for CN-Celeb."""

from typing import Annotated, Literal

import msgspec

from cabintalk.config import Count, NonNegative, Positive, Settings, Share, Whole
from cabintalk.data.distortion import DistortionSettings
from cabintalk.data.fbank import Window
from cabintalk.data.features import Speeds
from cabintalk.nn.settings import SpecAugmentSettings, SslSettings
from cabintalk.training.settings import TrainingSettings

MEL_BANDS = 30  # under the MFCCs
RES2_GROUPS = 4

Protocol = Literal["mean", "concatenated"]  # how several clips become one enrolment
Norm = Literal["none", "z-norm", "as-norm", "standardise"]


class SpeakerFeatures(Settings, frozen=True):
    kind: Literal["mfcc", "fbank", "pcen", "ssl"] = "fbank"
    window: Window = "hamming"  # of fbank and pcen; with povey, fbank is the recognisers' own
    coefficients: Annotated[int, msgspec.Meta(ge=2, le=MEL_BANDS)] = 24  # of mfcc
    deltas: bool = False  # of mfcc
    subtract_mean: bool = True  # of each clip, or for mfcc of a sliding 3 s; removes a channel's colour
    stored: bool = False  # computed once, not for each batch; then augmentation is offline


class IvectorSettings(Settings, frozen=True):
    gaussians: Annotated[int, msgspec.Meta(ge=2, le=8192)] = 2048
    full_covariance: bool = True
    dimensions: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 400
    sample_frames: Count = 500_000  # on which the UBM grows to its size
    ubm_iterations: Whole = 4  # over all frames, for the diagonal UBM and again for the full one
    iterations: Count = 5  # of the extractor
    seed: int = 0


class NetworkSettings(Settings, frozen=True):
    channels: Annotated[int, msgspec.Meta(ge=RES2_GROUPS, multiple_of=RES2_GROUPS)] = 512
    pooled_channels: Count = 1536
    embedding: Count = 192
    stride: Annotated[int, msgspec.Meta(ge=1, le=4)] = 1  # of the first layer
    attention_convolution: bool = False  # ECAPA's dilated kernels weigh their taps by attention
    margin: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.2  # radians, of ECAPA's AAM-softmax
    scale: Positive = 32.0


class AugmentSettings(Settings, frozen=True):
    speeds: Speeds = (1.0,)  # each speed of a speaker counts as another speaker
    distortion: DistortionSettings = DistortionSettings()
    copies: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0  # distorted ones of each clip, if features are stored
    spec_augment: SpecAugmentSettings = SpecAugmentSettings(frequency_masks=0, time_masks_per_second=0)


class BackendSettings(Settings, frozen=True):
    scoring: Literal["cosine", "plda"] = "cosine"
    lda: Count = 150  # dimensions kept for PLDA, at most
    smoothing: Share = 0.0  # share of each covariance replaced by a sphere, for when speakers are few
    between_floor: NonNegative = 0.0  # least variance between speakers along any axis, with 1 within a speaker
    cohort: Annotated[int, msgspec.Meta(ge=2)] = 3000  # training clips kept for score normalisation


class SpeakerSettings(Settings, frozen=True):
    model: Literal["ivector", "xvector", "ecapa"] = "ecapa"
    features: SpeakerFeatures = SpeakerFeatures()
    ssl: SslSettings = SslSettings()
    ivector: IvectorSettings = IvectorSettings()
    network: NetworkSettings = NetworkSettings()
    augment: AugmentSettings = AugmentSettings()
    crop_seconds: Annotated[float, msgspec.Meta(ge=0.2, le=30)] = 2.0
    training: TrainingSettings = TrainingSettings(schedule="one-cycle")
    backend: BackendSettings = BackendSettings()
    longest_clips: Count = 100_000  # so many train the i-vector extractor and the back end

    def __post_init__(self) -> None:
        if self.model == "ivector" and self.features.kind != "mfcc":
            raise ValueError("an i-vector needs `features: {kind: mfcc}`")
        if self.features.kind == "ssl" and self.is_stored and not self.ssl.frozen:
            raise ValueError("only a frozen SSL model's features can be `stored`")
        if self.features.kind == "pcen" and self.is_stored:
            raise ValueError("PCEN's linear energies do not fit the stored 16 bits; leave `stored` out")

    @property
    def is_stored(self) -> bool:
        """MFCCs always are, as their VAD needs the whole clip."""
        return self.features.stored or self.features.kind == "mfcc"


class TrialSettings(Settings, frozen=True):
    norm: Norm = "as-norm"
    closest: Annotated[int, msgspec.Meta(ge=2)] = 300  # members of the cohort that AS-norm takes
