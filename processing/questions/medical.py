"""The medical words that a model knows besides the names of its facts."""

from typing import NamedTuple

from .words import listed, nouns

# These stand for the image, in a model that has no fact on them: "Is this breast ultrasound normal?"
SCANS = nouns("ct mri mr xray x ray radiograph cxr ultrasound sonogram mammogram dermoscopy dermatoscopy endoscopy oct")
ORGANS = listed(
    "skin cutaneous pigmented breast chest brain head lung abdominal thyroid liver bone knee eye retinal fundus"
)
# These stand for what has a diagnosis: "Is this lesion benign?"
SUBJECTS = nouns("lesion spot growth mass tumor nodule lump bump mole patch mark blemish tissue abnormality")
# Beside a finding, these narrow it: "a simple cyst", "a hand fracture", "Is the outline normal?".
QUALIFIERS = listed("""
    simple primary trace single regular hand back base gut lead level profile outline texture signal intensity tool
    done over follow
""")
# Values with an order, and the words that make a range of one: "over 2", "up to moderate".
DEGREES = listed("i ii iii iv mild moderate severe low medium high early late")
RANGES = listed("over under up down almost around very positive")
# A diagnosis that tells which organ the model is about: "Is this skin cancer?"
ORGANS_OF = {"melanoma": "skin pigmented cutaneous", "pneumonia": "lung chest", "glioma": "brain"}


class Topic(NamedTuple):
    heads: frozenset[str]  # a fact with one of these in its name or question is about this topic
    cues: frozenset[str]  # these ask for it too
    hints: frozenset[str]  # and so do these, where nothing else is asked for


MODALITY = Topic(
    nouns("modality scanner"),
    nouns("machine device equipment apparatus technology"),
    nouns("technique method methodology"),
)
PLANE = Topic(
    nouns("plane orientation projection view"),
    nouns("direction axis angle perspective") | listed("oriented orientated"),
    listed("cut cuts sliced slicing sectioned sectioning"),
)
REGION = Topic(
    nouns("region organ anatomy site location localization localisation"),
    nouns("part bit area portion territory zone bodypart"),
    nouns("body structure system segment") | listed("anatomical anatomic anatomically bodily located human"),
)
SEQUENCE = Topic(nouns("weighting sequence"), listed("weighted weight seq ponderation"), nouns("pulse protocol"))
DIAGNOSIS = Topic(
    nouns("diagnosis dx finding disease pathology label class"),
    nouns("condition disorder illness entity problem differential") | listed("diagnose diagnostically"),
    frozenset(),
)
SEX = Topic(nouns("sex gender"), frozenset(), frozenset())
TOPICS = (MODALITY, PLANE, REGION, SEQUENCE, DIAGNOSIS, SEX)
TOPIC_WORDS = frozenset(word for topic in TOPICS for words in topic for word in words)
# Beside a value, these ask for nothing: "Is this area a melanoma?", "Is this a view of the chest?"
LOOSE_CUES = nouns("view area region part anatomy method technique body system structure projection")

# Names that mean the same. A value or a group that has one of them answers to the others too.
THESAURUS = """
    ct, cat scan, computed tomography, computerized tomography, computerised tomography, computer tomography, computed
        tomogram, computed tomographic, computed axial tomography;
    mri, mr, magnetic resonance, magnetic resonance imaging, resonance, nuclear magnetic resonance;
    x-ray, xr, radiograph, radiography, radiographic, plain film, roentgenogram;
    ultrasound, us, usg, ultrasonography, sonography, sonogram, sonographic, ultrasonic, ultrasonogram,
        ultrasonographic, echography;
    mammogram, breast x-ray, mammography, mammograph, mammographic, mammo;
    angiogram, angiography, angiograph, angiographic, angio, arteriogram, arteriography;
    pet, positron emission tomography;
    axial, transverse, transaxial, transversal, horizontal, axially;
    sagittal, sag, parasagittal, saggital, sagital, sagittally;
    coronal, cor, coronally;
    t1, t1w, t1wi, t 1;
    t2, t2w, t2wi, t 2;
    flair, fluid attenuated inversion recovery, t2 flair;
    dwi, diffusion, diffusion weighted imaging;
    chest, thorax, thoracic, chest cavity, thoracic cavity;
    abdomen, abdominal, abdominal cavity, belly, tummy;
    spine, spinal, vertebral column, spinal column, backbone;
    breast, breast tissue, mammary, mammary gland;
    malignant, malignancy, cancer, cancerous;
    normal, healthy, unremarkable;
    melanoma, malignant melanoma;
    nevus, mole, melanocytic nevus;
    basal cell carcinoma, bcc, basal cell cancer, basalioma;
    tumor, neoplasm;
    tuberculosis, tb;
    covid, covid-19;
    male, man;
    female, woman
"""
SYNONYMS = [[" ".join(name.split()) for name in entry.split(",")] for entry in THESAURUS.split(";")]
# A fact that has the first as a name takes the others for all of its other values.
COMPLEMENTS = {"normal": ["abnormal", "abnormality", "unhealthy", "diseased", "pathological", "pathologic"]}

# Of two such words, exactly one holds.
OPPOSITES = listed("""
    normal/abnormal normally/abnormally healthy/unhealthy symmetric/asymmetric symmetrical/asymmetrical
    symmetry/asymmetry regular/irregular benign/malignant homogeneous/heterogeneous homogenous/heterogenous
    contrast/noncontrast enhanced/unenhanced remarkable/unremarkable typical/atypical visible/invisible
    unilateral/bilateral male/female
""")
# Of two such words, at most one holds.
CONTRARIES = listed("""
    enlarged/shrunken large/small larger/smaller increased/decreased wide/narrow widened/narrowed bright/dark
    brighter/darker hyperdense/hypodense hyperintense/hypointense hyperinflated/hypoinflated thick/thin high/low
    intact/fractured acute/chronic solid/cystic
""")
