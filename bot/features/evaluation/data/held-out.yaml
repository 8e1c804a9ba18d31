# Model-written tasks that check a change made with tuning.yaml. Whoever tunes does not read them.
reminders:
  - say: hey can you remind me to defrost the chicken at 2pm
    expect: {reminders: {chicken: today 14:00}}
  - say: 每天晚上九点提醒我给孩子检查作业
    language: zh
    expect: {reminders: {作业: every day 21:00}}
  - say: "Set a reminder for Wednesday, 8:30 am: hand in the camp form."
    expect: {reminders: {form: wed 08:30}}
  - say: erinner mich in ner halben stunde an die wäsche
    language: de
    expect: {reminders: {wäsche: in 30m}}
  - say: parking runs out in 45 mins remind me
    expect: {reminders: {parking: in 45m}}
  - say: Tu peux me rappeler demain à 9h d'appeler le garagiste ?
    language: fr
    expect: {reminders: {garagiste: tomorrow 09:00}}
  - say: every monday at 5pm remind me about the recycling
    expect: {reminders: {recycling: every mon 17:00}}
  - say: Por favor, me lembre no sábado às 14h de regar as orquídeas
    language: pt
    expect: {reminders: {orquídea: sat 14:00}}
changes:
  - say: I don't need the reminder about the optician any more
    given: {reminders: {Take the car for its service: fri 08:00, Phone the optician: tomorrow 12:30}}
    expect: {gone: [Phone the optician]}
  - say: cambia el recordatorio de la farmacia a mañana a las 10 de la mañana
    language: es
    given: {reminders: {Pasar por la farmacia: today 19:00, Felicitar a la tía Rosa: sun 12:00}}
    expect: {gone: [Pasar por la farmacia], reminders: {farmacia: tomorrow 10:00}}
  - say: change the piano reminder to 6:15pm pls
    given: {reminders: {Piano practice: today 17:00, Charge the scooter: tomorrow 20:00}}
    expect: {gone: [Piano practice], reminders: {piano: today 18:15}}
  - say: 美容院のリマインダーをキャンセルして
    language: ja
    given: {reminders: {家賃を振り込む: mon 09:00, 美容院を予約する: tomorrow 12:00}}
    expect: {gone: [美容院を予約する]}
lists:
  - say: need cheddar, cucumbers and cat litter on the grocery list
    given: {lists: {grocery: [oats]}}
    expect: {lists: {grocery: [cheddar, cucumber, cat litter]}}
  - say: добавь в список покупок сметану и укроп
    language: ru
    expect: {lists: {покупки: [сметан, укроп]}}
  - say: Would you remove the batteries from the shopping list? Found some in the drawer.
    given: {lists: {shopping: [light bulbs, batteries, honey]}}
    expect: {gone: [batteries]}
  - say: 洗衣液已经买了，从清单上删掉吧
    language: zh
    given: {lists: {购物: [纸巾, 洗衣液, 苹果]}}
    expect: {gone: [洗衣液]}
  - say: im at the supermarket, what do we need?
    chat: room
    given: {lists: {shopping: [spinach, yoghurt, foil]}}
    expect: {reply: spinach & yoghurt & foil}
  - say: Ajoute du dentifrice à la liste de courses
    language: fr
    given: {lists: {courses: [farine]}}
    expect: {lists: {courses: [dentifrice]}}
  - say: was steht noch auf der einkaufsliste
    language: de
    given: {lists: {Einkauf: [Quark, Zwiebeln, Backpapier]}}
    expect: {reply: quark & zwiebeln & backpapier}
facts:
  - say: please remember our water meter is behind the shed
    expect: {facts: [meter & shed]}
  - say: Acuérdate de que la profesora de Lucía se llama Inés
    language: es
    expect: {facts: [profesora|teacher & inés]}
  - say: Keep in mind that Ben wears a size 16 collar.
    expect: {facts: [ben & 16]}
recall:
  - say: whos our vet again
    given: {facts: [The spare fuses are in the garage, Our vet is Dr Okafor]}
    expect: {reply: okafor}
  - say: 小雨的班主任姓什么？
    language: zh
    given: {facts: [王伟不吃香菜, 小雨的班主任是欧阳老师]}
    expect: {reply: 欧阳}
  - say: What was the name of that campsite I mentioned?
    given: {earlier: [The printer is playing up again., A colleague recommended a campsite called Heron Meadow.]}
    expect: {reply: heron meadow}
  - say: Какой код от домофона у бабушки?
    language: ru
    given: {facts: [Код домофона у бабушки 7394, Маша любит сырники]}
    expect: {reply: "7394"}
relaying:
  - say: message Ben that the electrician has been and gone
    expect: {messages: {partner: electrician}}
  - say: avisa a Bia que o treino foi cancelado
    language: pt
    expect: {messages: {child: treino & cancel}}
  - say: 健太に傘を持っていくように伝えて
    language: ja
    expect: {messages: {partner: 傘}}
sums:
  - say: swimming lessons are 13.50 each and there's 14 this term, whats the total
    expect: {number: 189}
  - say: Was sind 1764 geteilt durch 12?
    language: de
    expect: {number: 147}
files:
  - say: how much is due on this?
    given: {attached: {bill.txt: "Gas bill\nPrevious balance: 0.00\nAmount due: 93.17\nPay within 21 days.\n"}}
    expect: {number: 93.17}
  - say: "Crée un fichier menu.txt avec : lundi soupe, mardi gratin"
    language: fr
    expect: {files: {menu.txt: soupe & gratin}}
steps:
  - say: tell Mia to bring her boots home, and add shoe polish to the shopping list
    expect: {messages: {child: boots}, lists: {shopping: [polish]}}
  - say: Apunta pañales en la lista de la compra y recuérdame a las 19:00 bajar la basura
    language: es
    expect: {lists: {compra: [pañales]}, reminders: {basura: today 19:00}}
talk:
  - say: haha thanks, you're a star
  - say: I still remember how long the school holidays felt as a kid
  - say: 周末超市人真多，排队排了半个小时
    language: zh
    given: {lists: {购物: [牛奶]}}
  - say: is 10pm too late for a cup of coffee do you think
  - say: nossa, que calor hoje, né?
    language: pt
