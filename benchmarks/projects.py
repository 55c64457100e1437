"""Write a realistic project: python benchmarks/projects.py FOLDER LINES MODULES

Each module is one department's desk, with records, functions, tools, skills, an agent
and a strategy. Imports form a tree, so every module depends on the first.
"""

import argparse
import random
from pathlib import Path
from string import Template

NOUNS = ["Order", "Invoice", "Claim", "Shipment", "Subscription", "Reimbursement"]
AREAS = ["sales", "billing", "support", "logistics", "people"]

# Paragraphs of one workflow. Each needs only those before it, so any prefix compiles.
WORKFLOW = Template("""\
enum ${Name}Status
    open
    approved

type ${Name}Line
    sku is Text length 1..40
    quantity is Int min 1 max $cap default 1
    unit_price is Float min 0

type $Name
    id is Text format "digits" description "The number printed on the $noun."
    status is ${Name}Status
    lines are List of ${Name}Line

function ${Name}Total
    description "What the $noun comes to, after any discount."
    takes $noun as $Name
    gives Float
    do
        bind gross as Float = sum([x.unit_price * x.quantity for x in $noun.lines])
        if gross > $cap and size($noun.lines) >= 3
            give gross * 0.95
        give gross

tool Find$Name
    description "Find one $noun by its number."
    takes id as Text
    gives $Name
    requires network

tool Settle$Name
    description "Pay out the $noun."
    takes $noun as $Name, amount as Float
    gives Text
    requires external_api

skill Close$Name
    description "Settle the $noun, with approval if it is large."
    takes $noun as $Name
    gives Text
    uses Settle$Name
    do
        ${Name}Total
            with $noun as $noun
            into amount
        if amount > $cap
            human.approve
                with context as $noun
                into approval
                on rejected
                    give f"{$noun.id} was declined"
        Settle$Name
            with $noun as copy $noun { status as ${Name}Status.approved }
            with amount as amount
            into receipt
        give f"Paid {text(amount)}: {receipt}"

function Describe$Name
    takes $noun as $Name
    gives Text
    do
        match $noun.status
            case ${Name}Status.open
                give "Waiting: " ++ join([line.sku for line in $noun.lines], ", ")
            case ${Name}Status.approved
                give "Approved"

agent ${Name}Clerk
    takes question as Text
    gives Text
    responsibility "Settle the $noun that the customer asks about, or say why not."
    uses Find$Name
    uses Close$Name
    callable_by strategy Handle$Name

strategy Handle$Name
    takes questions as List of Text
    gives List of Text
    uses ${Name}Clerk
    do
        parallel ${Name}Clerk
            each question in questions
            with question as question
            max_concurrency 4
            max_items 20
            into answers
        give answers
""")


def module_name(number: int) -> str:
    return f"{AREAS[number % len(AREAS)]}.desk{number}"


def module_text(number: int, lines: int) -> str:
    """Module `number`, of exactly `lines` lines."""
    chance = random.Random(number)
    paragraphs = [f"module {module_name(number)}"]
    fields = ["name is Text"]
    if number:
        parent = (number - 1) // 4
        paragraphs.append(f"import type Team{parent} from {module_name(parent)}")
        fields.append(f"reports_to is Optional of Team{parent}")
    paragraphs.append("\n    ".join([f"type Team{number}", *fields]))
    text = "\n\n".join(paragraphs) + "\n"

    for workflow in range(lines):
        noun = chance.choice(NOUNS)
        name, cap = f"{noun}{workflow or ''}", chance.randrange(100, 5000)
        filled = WORKFLOW.substitute(Name=name, noun=noun.lower(), cap=cap)
        parts = filled.strip().split("\n\n")
        # The agent names the strategy after it, so those two go in together.
        for paragraph in [*parts[:-2], "\n\n".join(parts[-2:])]:
            longer = f"{text}\n{paragraph}\n"
            if longer.count("\n") > lines:
                spare = range(lines - text.count("\n"))
                return text + "".join(f"define Cap{n} as Int = {n}\n" for n in spare)
            text = longer
    return text


def write_project(folder: Path, lines: int, modules: int) -> list[Path]:
    """Gives the files, the one that all depend on first."""
    files = []
    for number in range(modules):
        file = folder / f"{module_name(number).replace('.', '/')}.tb"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(module_text(number, lines // modules).encode())
        files.append(file)
    return files


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("lines", type=int)
    parser.add_argument("modules", type=int)
    write_project(**vars(parser.parse_args()))
