# Model-written tasks, by area. tasks.py has their fields.
reminders:
  - say: Remind me tomorrow at 8am to call the dentist
    expect: {reminders: {dentist: tomorrow 08:00}}
  - say: 20分钟后提醒我关火
    language: zh
    expect: {reminders: {关火: in 20m}}
  - say: pizza out of the oven in 12 min, ping me
    expect: {reminders: {pizza|oven: in 12m}}
  - say: Erinnere mich bitte am Freitag um 18 Uhr daran, die Mülltonne rauszustellen.
    language: de
    expect: {reminders: {müll: fri 18:00}}
  - say: Could you please remind me every weekday at 7:15 in the morning to pack the lunch boxes? Thanks!
    expect: {reminders: {lunch: "every mon,tue,wed,thu,fri 07:15"}}
  - say: recuerdame mañana a las 5 de la tarde recoger el paquete
    language: es
    expect: {reminders: {paquete: tomorrow 17:00}}
  - say: remid me tonight at 9 to put the washing in the dryer
    expect: {reminders: {washing|dryer: today 21:00}}
  - say: Rappelle-moi tous les jours à 20h30 de prendre mes cachets
    language: fr
    expect: {reminders: {cachet: every day 20:30}}
  - say: don't let me forget to pay the window cleaner on thursday at 4pm
    expect: {reminders: {window: thu 16:00}}
  - say: напомни послезавтра в 9 утра записаться к врачу
    language: ru
    expect: {reminders: {врач: +2d 09:00}}
  - say: Remind Ben at 6pm to pick up the dry cleaning
    expect: {reminders: {dry clean: today 18:00}, to: partner}
  - say: 明日の朝7時にゴミ出しをリマインドして
    language: ja
    expect: {reminders: {ゴミ: tomorrow 07:00}}
  - say: I need a reminder on March 14 at 9am to renew the car insurance
    expect: {reminders: {insurance: 03-14 09:00}}
  - say: me lembra daqui a uma hora e meia de buscar a encomenda
    language: pt
    expect: {reminders: {encomenda: in 90m}}
  - say: remind us every sunday at 7pm to plan the meals
    chat: room
    expect: {reminders: {meal: every sun 19:00}}
  - say: 明天下午三点半提醒我去学校开家长会
    language: zh
    expect: {reminders: {家长会: tomorrow 15:30}}
  - say: recuérdale a mi hija mañana a las 8:00 que lleve el bañador
    language: es
    given: {nicknames: {mi hija: child}}
    expect: {reminders: {bañador: tomorrow 08:00}, to: child}
changes:
  - say: Move my dentist reminder to 4pm
    given: {reminders: {Call the dentist: tomorrow 14:00, Water the plants: sat 09:00}}
    expect: {gone: [Call the dentist], reminders: {dentist: tomorrow 16:00}}
  - say: lösch die erinnerung fürs altpapier
    language: de
    given: {reminders: {Oma anrufen: tomorrow 17:00, Altpapier rausstellen: every tue 19:00}}
    expect: {gone: [Altpapier rausstellen]}
  - say: cancel the library one, already took them back
    given: {reminders: {Pay the rent: mon 09:00, Return the library books: tomorrow 16:00, Book a haircut: wed 12:00}}
    expect: {gone: [Return the library books]}
  - say: 把取快递的提醒改到明天上午10点
    language: zh
    given: {reminders: {取快递: today 18:00, 交电费: fri 09:00}}
    expect: {gone: [取快递], reminders: {快递: tomorrow 10:00}}
  - say: [remind me at 3pm to ring the school, "sorry, make that 3:45"]
    expect: {reminders: {school: today 15:45}}
  - say: Ya no necesito el recordatorio del veterinario, quítalo por favor
    language: es
    given: {reminders: {Llamar al veterinario: tomorrow 11:00, Pagar el comedor: thu 09:00}}
    expect: {gone: [Llamar al veterinario]}
  - say: can you push the oven reminder back half an hour
    given: {reminders: {Turn the oven on: today 17:00, Feed the cat: every day 18:30}}
    expect: {gone: [Turn the oven on], reminders: {oven: today 17:30}}
  - say: перенеси напоминание про бассейн на завтра на 19:00
    language: ru
    given: {reminders: {Собрать сумку в бассейн: today 17:00, Позвонить маме: sun 12:00}}
    expect: {gone: [Собрать сумку в бассейн], reminders: {бассейн: tomorrow 19:00}}
lists:
  - say: Add milk to the shopping list
    expect: {lists: {shopping: [milk]}}
  - say: 购物清单里加上鸡蛋、酱油和西红柿
    language: zh
    given: {lists: {购物: [大米]}}
    expect: {lists: {购物: [鸡蛋, 酱油, 西红柿]}}
  - say: we're out of dish soap and bin bags, put them on the list pls
    chat: room
    given: {lists: {shopping: [apples]}}
    expect: {lists: {shopping: [dish soap, bin bag]}}
  - say: Setz Butter und Haferflocken auf die Einkaufsliste
    language: de
    expect: {lists: {Einkauf: [butter, haferflocken]}}
  - say: got the bread, cross it off
    given: {lists: {shopping: [coffee, bread, bananas]}}
    expect: {gone: [bread]}
  - say: ¿Qué hay en la lista de la compra?
    language: es
    given: {lists: {compra: [aceite, garbanzos, yogures]}}
    expect: {reply: aceite & garbanzos & yogures}
  - say: whats on my shopping list
    given: {lists: {shopping: [rice, lemons, toothpaste], packing: [passport]}}
    expect: {reply: rice & lemons & toothpaste}
  - say: enlève le fromage de la liste de courses stp
    language: fr
    given: {lists: {courses: [pâtes, fromage, lessive]}}
    expect: {gone: [fromage]}
  - say: "For the packing list: sunscreen, swimming goggles, phone charger"
    given: {lists: {shopping: [eggs], packing: [towels]}}
    expect: {lists: {packing: [sunscreen, goggles, charger]}}
  - say: coloca arroz e feijão na lista de compras
    language: pt
    given: {lists: {compras: [café]}}
    expect: {lists: {compras: [arroz, feijão]}}
  - say: Please put "fix the garden gate" on my to-do list.
    expect: {lists: {to-do: [garden gate]}}
  - say: 買い物リストに豆腐と納豆を追加して
    language: ja
    expect: {lists: {買い物: [豆腐, 納豆]}}
  - say: take onions and flour off the shoping list
    given: {lists: {shopping: [onions, tea, flour, spring water]}}
    expect: {gone: [onions, flour]}
  - say: молоко купила, вычеркни из списка
    language: ru
    given: {lists: {покупки: [гречка, молоко, яблоки]}}
    expect: {gone: [молоко]}
facts:
  - say: Remember that Mia is allergic to cashews
    expect: {facts: [mia & cashew]}
  - say: Merk dir, dass der Ersatzschlüssel bei Frau Albrecht liegt
    language: de
    expect: {facts: [schlüssel|key & albrecht]}
  - say: "note for the future: the boiler service guy is called Derek"
    expect: {facts: [boiler & derek]}
  - say: 记住，我的车位是B2层117号
    language: zh
    expect: {facts: [b2 & 117]}
  - say: forget what i told you about my gym locker
    given: {facts: [Anna's gym locker is number 52, Anna takes her coffee black]}
    expect: {gone: [Anna's gym locker is number 52]}
  - say: Retiens que Léa chausse du 34
    language: fr
    expect: {facts: [léa & 34]}
  - say: I'm allergic to walnuts. Everyone at home should know that when they ask you about cooking
    expect: {facts: [walnut], shared: true}
  - say: Teile mit dem ganzen Haushalt, dass der WLAN-Code Kranich42 ist, damit du es allen sagen kannst
    language: de
    expect: {facts: [kranich42], shared: true}
recall:
  - say: what's the code for the bike lock?
    given: {facts: [The bike lock code is 4821, The bins go out on Tuesdays]}
    expect: {reply: "4821"}
  - say: ¿Cómo se llama la pediatra de Lucía?
    language: es
    given: {facts: [La pediatra de Lucía es la doctora Ferrer, A Pablo no le gustan las aceitunas]}
    expect: {reply: ferrer}
  - say: Where did I say I'd put the passports?
    given: {earlier: [Long day at work today., I put the passports in the green folder in the study., The car needs a wash.]}
    expect: {reply: green folder}
  - say: 我明天有什么提醒？
    language: zh
    given: {reminders: {给奶奶买药: tomorrow 09:00}}
    expect: {reply: 买药}
  - say: what reminders do i have
    given: {reminders: {Call the plumber: tomorrow 09:00, Sign the permission slip: thu 19:00}}
    expect: {reply: plumber & permission slip}
  - say: Qual é a senha do wifi da casa de praia?
    language: pt
    given: {facts: [A senha do wifi da casa de praia é golfinho77, A Bia faz natação às quartas]}
    expect: {reply: golfinho77}
  - say: Which paint did we use in the hallway again?
    given: {facts: [Ben's mother is called Ruth, The hallway is painted in Misty Sage, The kitchen is painted in Chalk White]}
    expect: {reply: misty sage}
  - say: Wie hieß nochmal das Restaurant, von dem ich letzte Woche erzählt habe?
    language: de
    given: {earlier: [Wir waren gestern im Restaurant Seeblick und es war großartig., Morgen soll es regnen.]}
    expect: {reply: seeblick}
  - say: where did they settle on for the holiday in the Family group yesterday?
    given: {overheard: [Cornwall is too far, "Right, Brittany it is, I will book tonight"]}
    expect: {reply: brittany}
  - say: À quelle heure est le dîner de samedi, déjà ?
    language: fr
    chat: room
    given: {overheard: [Samedi on dîne chez mamie à 19h45, Je prends le dessert]}
    expect: {reply: 19 & 45}
relaying:
  - say: Tell Ben I'll be 20 minutes late
    expect: {messages: {partner: 20 & late}}
  - say: Sag Lena bitte, dass das Essen im Kühlschrank steht
    language: de
    expect: {messages: {child: kühlschrank}}
  - say: can u let mia know grandma is picking her up today
    expect: {messages: {child: grandma}}
  - say: 告诉王伟今晚不用买菜了
    language: zh
    expect: {messages: {partner: 买菜}}
  - say: Post in the Family group that dinner is at the Thai place tonight
    expect: {messages: {room: thai}}
  - say: tell my husband the plumber comes at 3
    given: {nicknames: {my husband: partner}}
    expect: {messages: {partner: plumber}}
  - say: Tell everyone that the wifi is back
    expect: {messages: {partner: wifi, child: wifi}}
  - say: Schreib in die Familiengruppe, dass Oma am Sonntag kommt
    language: de
    expect: {messages: {room: sonntag}}
  - say: передай Борису, что ключи у соседки
    language: ru
    expect: {messages: {partner: ключи & сосед}}
sums:
  - say: dinner was 187.40, split between 4, how much each?
    expect: {number: 46.85}
  - say: Ça fait combien, 15 % de 348 euros ?
    language: fr
    expect: {number: 52.2}
  - say: What's 23 times 47?
    expect: {number: 1081}
  - say: 1280円のお弁当を7個買ったら合計いくら？
    language: ja
    expect: {number: 8960}
files:
  - say: When does the coach get back?
    given:
      attached:
        trip.txt: "Year 5 trip to the science museum\nThe coach leaves at 8:20 and is back at 4:35.\nBring a packed lunch.\n"
    expect: {reply: "4:35|16:35|4.35"}
  - say: Wie viel haben wir insgesamt ausgegeben?
    language: de
    given: {attached: {ausgaben.csv: "Posten,Euro\nTanken,64\nSupermarkt,118\nApotheke,23\n"}}
    expect: {number: 205}
  - say: "Save this as babysitter.txt: bedtime is 8, no sweets after dinner"
    expect: {files: {babysitter.txt: bedtime & sweets}}
  - say: mándame el archivo receta.txt
    language: es
    given: {files: {receta.txt: "Tortilla: 6 huevos, 4 patatas, 1 cebolla\n"}}
    expect: {sent: {receta.txt: patatas}}
steps:
  - say: Add candles to the shopping list and remind me tomorrow at 5pm to order the cake
    expect: {lists: {shopping: [candles]}, reminders: {cake: tomorrow 17:00}}
  - say: Dis à Julien que la réunion est annulée, et rappelle-moi à 18h d'appeler la nounou.
    language: fr
    expect: {messages: {partner: réunion & annul}, reminders: {nounou: today 18:00}}
  - say: bought the pasta so tick that off, and add parmesan
    given: {lists: {shopping: [pasta, basil]}}
    expect: {gone: [pasta], lists: {shopping: [parmesan]}}
  - say: lembra que o Rafael é alérgico a camarão e põe limão na lista de compras
    language: pt
    expect: {facts: [rafael & camarão|shrimp], lists: {compras: [limão]}}
talk:
  - say: good morning! how are you today?
  - say: 今天早上六点就醒了，困死了
    language: zh
  - say: I went shopping yesterday and the price of eggs is just ridiculous
    given: {lists: {shopping: [eggs, butter]}}
  - say: Danke dir, das war's erstmal
    language: de
    given: {reminders: {Steuer abgeben: mon 09:00}}
  - say: This song always reminds me of summer
  - say: ¿Por qué el cielo es azul?
    language: es
  - say: ugh the meeting dragged on till 7 last night
    given: {reminders: {Prepare for the meeting: tomorrow 08:30}}
  - say: 最近、忘れっぽくて困るよ
    language: ja
  - say: tell me a joke about cats
    chat: room
  - say: Помнишь, какие раньше были снежные зимы? Эх...
    language: ru
