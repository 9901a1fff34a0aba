# Table 1 of team T021's system description for CNSRC 2022, on CN-Celeb's evaluation list.
results:
  - {system: ivector, set: eval, metric: eer, percent: 13.8665, min_dcf: 0.6307}
  - {system: xvector, set: eval, metric: eer, percent: 12.1487, min_dcf: 0.6027}
  - {system: ecapa-fbank, set: eval, metric: eer, percent: 9.9296, min_dcf: 0.5588}
  - {system: ecapa-pcen, set: eval, metric: eer, percent: 10.3858, min_dcf: 0.5802}
  - {system: ecapa-ssl, set: eval, metric: eer, percent: 10.6899, min_dcf: 0.5884}
  - {system: ecapa-attconv, set: eval, metric: eer, percent: 10.9096, min_dcf: 0.6000}
  - {system: ivector+xvector, set: eval, metric: eer, percent: 11.6868, min_dcf: 0.5754}
  - {system: fbank+pcen, set: eval, metric: eer, percent: 9.9296, min_dcf: 0.5588}
  - {system: fbank+ssl, set: eval, metric: eer, percent: 7.0459, min_dcf: 0.4588}
  - {system: ivector+pcen, set: eval, metric: eer, percent: 10.0253, min_dcf: 0.5558}
  - {system: fusion, set: eval, metric: eer, percent: 6.7920, min_dcf: 0.4339}
