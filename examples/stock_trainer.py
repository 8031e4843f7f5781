"""Fine-tune the pretrained model on custom labels with the standard `transformers.Trainer`."""

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoProcessor, Trainer, TrainingArguments, pipeline

import hf_lrc

ID2LABEL = {0: "tool", 1: "place"}
PAIRS_BY_LABEL_ID = {
    0: "baker oven, painter brush, farmer plough, tailor needle, surgeon scalpel, writer pen, barber razor",
    1: "baker bakery, painter studio, farmer field, tailor shop, surgeon hospital, teacher school, judge court",
}
rows = []
for label_id, pairs in PAIRS_BY_LABEL_ID.items():
    for pair in pairs.split(", "):
        source, target = pair.split()
        rows.append({"source": source, "target": target, "label": label_id})
dataset = Dataset.from_list(rows)

model_directory = hf_lrc.ready_model("base")
processor = AutoProcessor.from_pretrained(model_directory)
model = AutoModelForSequenceClassification.from_pretrained(model_directory, id2label=ID2LABEL)
encoded_dataset = dataset.map(lambda batch: processor(batch["source"], batch["target"]), batched=True)
trainer = Trainer(
    model,
    TrainingArguments("runs/stock", num_train_epochs=8, save_strategy="no", report_to="none"),
    data_collator=hf_lrc.LexicalRelationCollator(processor),
    train_dataset=encoded_dataset,
    processing_class=processor,
)
trainer.train()
trainer.save_model("runs/stock")

relate = pipeline("lexical-relation", model="runs/stock")
print(relate([("carpenter", "hammer"), ("priest", "church")]))
