# What the packaged model can be asked. Common synonyms, such as "radiograph", are known without being listed.
modality:
  question: What is the imaging modality?
  values:
    ct: [CT]
    mri: [MRI]
    xray: [X-ray]
    ultrasound: [ultrasound]
    mammogram: [mammogram]
    angiogram: [angiogram, catheter angiogram, DSA, digital subtraction angiography, digital subtraction angiogram]
    nuclear: [nuclear medicine, scintigraphy, scintigram]
plane:
  question: In which plane was this taken?
  values:
    axial: [axial]
    sagittal: [sagittal]
    coronal: [coronal]
    frontal: [frontal]
    lateral: [lateral, side view]
    oblique: [oblique]
  when: {modality: [ct, mri, xray, ultrasound, angiogram, nuclear]}
region:
  question: Which part of the body is this?
  names: [body region, organ system]
  values:
    head: [head, brain, skull, cranium, cranial, cerebral, head and neck]
    spine: [spine]
    chest: [chest, lung]
    breast: [breast]
    abdomen: [abdomen, abdomen and pelvis, abdominopelvic]
    limb: [musculoskeletal, limb, extremity, arm or leg]
weighting:
  question: What is the MR weighting?
  names: [MR weighting, MRI weighting, MR sequence, MRI sequence, type of MRI, kind of MRI]
  when: {modality: [mri]}
  values:
    t1: [T1]
    t2: [T2]
    flair: [FLAIR]
    dwi: [diffusion]
contrast:
  question: Was contrast given?
  when: {modality: [ct, mri]}
  values:
    "yes": ["yes", contrast, contrast enhanced, contrasted, enhanced, post contrast, contrast agent, contrast medium,
            contrast material, contrast dye, dye, IV dye, IV contrast, intravenous contrast, contrast injection,
            contrast administration, contrast enhancement, contrast media]
    "no": ["no", noncontrast, unenhanced, native, pre contrast]
