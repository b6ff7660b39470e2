"""The public classes, registered with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForVisualQuestionAnswering, AutoProcessor

from clinvqa.configuration.errors import InputError
from clinvqa.configuration.joint_embedding import JointEmbeddingConfig
from clinvqa.configuration.pitvqa_net import PitVQANetConfig
from clinvqa.configuration.q2atransformer import Q2ATransformerConfig
from clinvqa.modeling.base import VQAModel
from clinvqa.modeling.joint_embedding import JointEmbeddingForVQA
from clinvqa.modeling.pitvqa_net import PitVQANetForVQA
from clinvqa.modeling.q2atransformer import Q2ATransformerForVQA
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.processing.processor import VQAProcessor

__all__ = [
    "InputError",
    "JointEmbeddingConfig",
    "JointEmbeddingForVQA",
    "PitVQANetConfig",
    "PitVQANetForVQA",
    "Q2ATransformerConfig",
    "Q2ATransformerForVQA",
    "VQAPipeline",
    "VQAProcessor",
]

ARCHITECTURES: dict[str, type[VQAModel]] = {
    Q2ATransformerConfig.model_type: Q2ATransformerForVQA,
    PitVQANetConfig.model_type: PitVQANetForVQA,
    JointEmbeddingConfig.model_type: JointEmbeddingForVQA,
}

for model_type, model_class in ARCHITECTURES.items():
    AutoConfig.register(model_type, model_class.config_class, exist_ok=True)
    AutoProcessor.register(model_class.config_class, VQAProcessor, exist_ok=True)
    for auto_class in (AutoModel, AutoModelForVisualQuestionAnswering):
        auto_class.register(model_class.config_class, model_class, exist_ok=True)
