# The USTC-NERCSLIP systems on ICMC-ASR, as presented at the challenge's workshop (ICASSP 2024).
results:
  - {system: M0, set: dev, metric: cer, percent: 32.92}
  - {system: M0, set: eval, metric: cer, percent: 26.24}
  - {system: M1, set: dev, metric: cer, percent: 20.87}
  - {system: M2, set: dev, metric: cer, percent: 20.68}
  - {system: M3, set: dev, metric: cer, percent: 20.31}
  - {system: M4, set: dev, metric: cer, percent: 19.83}
  - {system: M5, set: dev, metric: cer, percent: 18.53}
  - {system: M5, set: eval, metric: cer, percent: 14.72}
  - {system: M6, set: dev, metric: cer, percent: 15.54}
  - {system: M6, set: eval, metric: cer, percent: 13.16}
  - {system: ts-vad, set: dev, metric: der, percent: 10.21}
  - {system: M0, set: dev, metric: cpcer, percent: 65.9}
  - {system: M0, set: eval, metric: cpcer, percent: 72.88}
  - {system: M6, set: dev, metric: cpcer, percent: 16.31}
  - {system: M6, set: eval, metric: cpcer, percent: 21.48}
